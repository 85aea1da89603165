"""The taint model: the sources, sinks and propagators that all language front ends share."""

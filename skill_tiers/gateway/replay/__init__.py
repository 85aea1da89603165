"""Records a run's model traffic and replays it."""

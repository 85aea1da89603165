"""Language front ends, which translate code into operations of `scan.taint`."""

# Everything here is written on the public API alone.

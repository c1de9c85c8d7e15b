"""What is recorded. Arrays in, arrays out, with every kind of signal behind `base.Signal`."""

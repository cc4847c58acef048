"""What the operating system gives a simulated process: descriptors, pipes, sockets, select."""

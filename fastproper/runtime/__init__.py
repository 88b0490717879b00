"""How work is run: compilation, threads, ranks and progress."""

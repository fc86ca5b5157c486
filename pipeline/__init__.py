"""What runs when: command line, settings, stage graph and artifact store."""

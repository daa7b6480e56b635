strategy: auto

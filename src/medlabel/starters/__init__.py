"""Small trained models that ship with the package, each in its own directory."""

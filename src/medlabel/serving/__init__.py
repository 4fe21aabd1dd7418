"""The HTTP service behind `medlabel serve`."""

"""Tables, plots and the progress bar."""

"""From the columns of a catalogue to a design matrix."""

"""One module for each analysis: its options, computation, sentence and figure."""

from starmass.pipeline.sample import open_sample

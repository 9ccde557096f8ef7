"""Run by each worker, so that a little data makes many blocks."""

from extboost.ingestion import survey

survey.block_rows = lambda *_: 4096

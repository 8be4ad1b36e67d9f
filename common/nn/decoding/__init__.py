"""Greedy, nucleus and beam decoding. They see a model only as a step function."""

from common.nn.decoding.loop import decode
from common.nn.decoding.settings import Decoding, Search, SpecialTokens

__all__ = ["Decoding", "Search", "SpecialTokens", "decode"]

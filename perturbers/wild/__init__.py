"""The wild user: one who chats, spreads a request over turns, refers back and makes mistakes."""

from .chitchat import CHITCHAT
from .compose import COMPOSE
from .coreference import COREFERENCE
from .correction import CORRECTION
from .shard import SHARD
from .withhold import WITHHOLD

__all__ = ["CHITCHAT", "COMPOSE", "COREFERENCE", "CORRECTION", "SHARD", "WITHHOLD"]

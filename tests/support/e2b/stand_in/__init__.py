"""A stand-in for E2B's cloud that shares no code with envhost, and keeps the cloud's harsh ways."""

from .cloud import Cloud
from .faults import Fault

__all__ = ["Cloud", "Fault"]

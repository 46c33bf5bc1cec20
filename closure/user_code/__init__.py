"""The user's own classes: importing them, telling when they change, and keeping a copy with a run."""

from closure.user_code.collection import UserCode

__all__ = ["UserCode"]

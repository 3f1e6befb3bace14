"""The record of a backbone's training."""

from dataclasses import dataclass

from pydantic import BaseModel


@dataclass(frozen=True)
class Epoch:
    """One pass over the training events."""

    number: int  # from 1
    loss: float  # the mean per training event
    ndcg: float | None  # on validation; None when this epoch was not validated
    seconds: float  # training and validation


class History(BaseModel, frozen=True):
    """The epochs so far, the number of the one whose weights are kept, and how many workers shared them."""

    best_epoch: int
    epochs: list[Epoch]
    workers: int = 1

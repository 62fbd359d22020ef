"""The words for a loss, which servers use without loading NumPy."""

from qassay.v1 import loss_pb2 as pb

_TITLES = {
    pb.LOSS_NAME_MSE: "the mean squared error",
    pb.LOSS_NAME_CROSS_ENTROPY: "the cross-entropy",
}


def loss_title(loss: pb.Loss) -> str:
    """Returns its name. One with neither a name nor formulas is that of data without labels."""
    return "the loss" if loss.readouts else _TITLES.get(loss.name, "the observable's mean")

"""The built-in backbones. Each package registers its `Backbone`, and keeps the torch code in `model.py`.

Their defaults were chosen on the validation split of Amazon Beauty.
"""

from greentilt.models.backbone import Backbone
from greentilt.models.settings import Schedule


class TransformerBackbone(Backbone):
    """What the built-in sequential backbones have in common."""

    sequential = True
    serves_new_users = True
    defaults = Schedule(
        epochs=60, patience=4, validate_every=2, batch_size=1024, learning_rate=0.003, averaging=1, sampled_softmax=1024
    )

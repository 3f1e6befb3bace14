"""The columns of a user's own scores, and of the events that they are judged on."""

from greentilt.data.tables.schema import USER_AND_ITEM, Schema

SCORE = "score", "scores", "relevance", "prediction", "engagement_score"
CANDIDATES = Schema("candidates", (*USER_AND_ITEM, "score"), USER_AND_ITEM | {"score": SCORE})
HELDOUT = Schema("heldout", tuple(USER_AND_ITEM), USER_AND_ITEM | {"split": ("split",)})

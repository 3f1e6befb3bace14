"""The columns of a user's own scores, and of the events that they are judged on."""

from greentilt.data.tables.schema import USER_AND_ITEM, Schema

LISTS = "recommendations", "recs", "items", "candidates", "results", "products"  # whose entries are a user's candidates
SCORE = (
    "score", "scores", "prediction", "predictions", "pred", "predicted_score", "predicted_rating", "y_pred", "y_score",
    "est", "relevance", "engagement_score", "probability", "prob", "logit", "logits", "similarity",
    "recommendations.rating",
)  # fmt: skip
DISTANCE = "distance", "distances", "dist"
RANK = "rank", "ranks", "position", "pos", "ranking", "rnk", "item_rank", "rec_rank"
MODEL = "algorithm", "algo", "recommender", "model_name", "model_version", "model_id", "model", "method", "experiment"
RECOMMENDED_ITEM = "recommended_items", "recommended_item", "item_ids", "recommendations", *(f"{x}.id" for x in LISTS)

# A distance or a rank stands in for a missing score. `score_order` tells from the header which way it runs.
CANDIDATES = Schema(
    "candidates",
    (*USER_AND_ITEM, "score"),
    {
        "user_id": USER_AND_ITEM["user_id"],
        "item_id": (*USER_AND_ITEM["item_id"], *RECOMMENDED_ITEM),
        "score": (*SCORE, *DISTANCE, *RANK),
        "rank": RANK,
        "model": MODEL,
    },
)
# `heldout_columns` finds a label, and a split under another name, by their values.
HELDOUT = Schema("heldout", tuple(USER_AND_ITEM), USER_AND_ITEM | {"split": ("split",), "label": ()})

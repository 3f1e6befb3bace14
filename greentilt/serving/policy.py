"""How a run makes its lists: whose scores, and by which rule and setting."""

from dataclasses import dataclass
from typing import Any

from greentilt.data.candidates import Candidates
from greentilt.data.indicators import Impacts
from greentilt.rerank.lists import rerank
from greentilt.rerank.rule import Rule
from greentilt.serving.scorers import Scorer


@dataclass(frozen=True)
class Policy:
    scorer: Scorer
    rule: Rule | None = None  # None keeps the scorer's order
    setting: float | None = None  # of the rule, or of the fine-tune that made the scorer's model

    def lists(self, candidates: Candidates, impacts: Impacts, k: int) -> Candidates:
        return candidates.head(k) if self.rule is None else rerank(self.rule, self.setting or 0, candidates, impacts, k)

    def describe(self) -> dict[str, Any]:
        """As the summary holds it."""
        model = self.scorer.model
        rule = self.rule and self.rule.model_dump(mode="json")
        return {"model": model and model.name, "rule": rule, "setting": self.setting}

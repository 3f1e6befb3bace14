"""`summary.json`: what a run or a study found, and which stages it rests on.

Changes are relative, so -0.3 is a fall of 30%. A figure that is undefined is None, and never NaN.
"""

from greentilt.store.summary.counts import DataCounts, Imported, ListCounts, Tuning, Unknown
from greentilt.store.summary.documents import CatalogSummary, Findings, RunSummary, StudySummary, Summary
from greentilt.store.summary.footprints import (
    BackTest,
    FootprintFacts,
    HeavyItem,
    ItemFootprint,
    ItemToMeasure,
    LifeCycleSplit,
    SavingSplit,
)
from greentilt.store.summary.lists import Example, ExampleItem, ExampleStep, SideEffects
from greentilt.store.summary.reading import SUMMARY, read_summary
from greentilt.store.summary.recipe import (
    MethodWords,
    RecordedConfig,
    RecordedRerank,
    RecordedVariant,
    StageNames,
    StoredPolicy,
)
from greentilt.store.summary.rows import (
    CutoffRow,
    EstimatorRow,
    Figures,
    PaperFigures,
    ReductionRow,
    ResultRow,
    StudyRow,
    UserGroup,
    change_column,
)

__all__ = [
    "SUMMARY",
    "BackTest",
    "CatalogSummary",
    "CutoffRow",
    "DataCounts",
    "EstimatorRow",
    "Example",
    "ExampleItem",
    "ExampleStep",
    "Figures",
    "Findings",
    "FootprintFacts",
    "HeavyItem",
    "Imported",
    "ItemFootprint",
    "ItemToMeasure",
    "LifeCycleSplit",
    "ListCounts",
    "MethodWords",
    "PaperFigures",
    "RecordedConfig",
    "RecordedRerank",
    "RecordedVariant",
    "ReductionRow",
    "ResultRow",
    "RunSummary",
    "SavingSplit",
    "SideEffects",
    "StageNames",
    "StoredPolicy",
    "StudyRow",
    "StudySummary",
    "Summary",
    "Tuning",
    "Unknown",
    "UserGroup",
    "change_column",
    "read_summary",
]

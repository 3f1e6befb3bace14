import pandas as pd
import pytest


@pytest.fixture(scope="session")
def small_model():
    return "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="session")
def products():
    def table(*titles, **columns):
        return pd.DataFrame({"title": list(titles), "category": "", "brand": "", "detail": ""} | columns)

    return table

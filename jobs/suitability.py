"""Which methods work on which backbones."""

from collections.abc import Sequence

from greentilt_core.backbones.settings import BACKBONES
from greentilt_core.errors import InputError
from greentilt_core.progress import say
from jobs.config import Config
from jobs.results import OWN_SCORES, POPULAR

DEFAULT_BACKBONE = "bpr"
DOT_PRODUCT = tuple(name for name in BACKBONES if name not in ("neumf", POPULAR))
NEEDS = {"folded": f"a dot-product backbone ({', '.join(DOT_PRODUCT)})", "grace": "a trained backbone"}


def suits(method: str, backbone: str) -> bool:
    if method == "folded":
        return backbone in DOT_PRODUCT
    return method != "grace" or backbone not in (POPULAR, OWN_SCORES)


def refuse_unsuited(config: Config, backbones: Sequence[str]) -> None:
    """A method must suit some backbone. It is left out for the others."""
    if config.choice.rule != "budget":
        raise InputError("choice.rule: ndcg keeps no budget, so it cannot make the decision. Set it in a variant.")
    for method in dict.fromkeys([*config.methods, *(each.methods[0] for each in config.variant_configs().values())]):
        unsuited = [name for name in backbones if not suits(method, name)]
        if len(unsuited) == len(backbones):
            given = "your own scores" if unsuited == [OWN_SCORES] else " or ".join(unsuited)
            raise InputError(f"The method {method} needs {NEEDS[method]}, not {given}. Try --method utility.")
        if unsuited:
            say(f"The method {method} needs {NEEDS[method]}, so it is left out for {' and '.join(unsuited)}")

"""The reward that suits the data."""

import logging
from collections.abc import Sequence

from lmrl.errors import require
from lmrl.rewards.base import Reward
from lmrl.rewards.overlap import RougeReward
from lmrl.rewards.plan import PlanReward
from lmrl.text.plans import are_plans

log = logging.getLogger(__name__)


def reward_for(references: Sequence[str], whole_weight: float = 0.5) -> Reward:
    """The plan reward where these references are plans, and otherwise ROUGE."""
    require(references, "The data has no references to reward by. Set reward=function reward.function=file.py:name.")
    if are_plans(references):
        return PlanReward(whole_weight)
    log.info("The references are not plans, so the reward is ROUGE.")
    return RougeReward(references=references)

"""Presburger sets and maps, schedules, dataflow, code generation, JSCoP and a cache model, with islpy's names."""

from ._hedra import (
    AstBuild,
    AstNode,
    CacheModel,
    FixedBox,
    Map,
    Point,
    PwAff,
    PwQPolynomial,
    Schedule,
    ScheduleConstraints,
    ScheduleNode,
    Scop,
    Set,
    Space,
    UnionAccessInfo,
    UnionFlow,
    UnionMap,
    UnionSet,
    set_budget,
)
from ._values import (
    Counts,
    Error,
    IllegalError,
    OutOfBudget,
    ParseError,
    Prediction,
    Val,
    ast_loop_type,
    dim_type,
    schedule_node_type,
)

# Hedra has no separate types for these, and needs no context.
BasicMap = Map
BasicSet = Set
UnionPwQPolynomial = PwQPolynomial
DEFAULT_CONTEXT = None

__all__ = [
    "AstBuild",
    "AstNode",
    "BasicMap",
    "BasicSet",
    "CacheModel",
    "Counts",
    "DEFAULT_CONTEXT",
    "Error",
    "FixedBox",
    "IllegalError",
    "Map",
    "OutOfBudget",
    "ParseError",
    "Point",
    "Prediction",
    "PwAff",
    "PwQPolynomial",
    "Schedule",
    "ScheduleConstraints",
    "ScheduleNode",
    "Scop",
    "Set",
    "Space",
    "UnionAccessInfo",
    "UnionFlow",
    "UnionMap",
    "UnionPwQPolynomial",
    "UnionSet",
    "Val",
    "ast_loop_type",
    "dim_type",
    "schedule_node_type",
    "set_budget",
]

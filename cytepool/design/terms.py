"""Expands a formula into its terms as R does, and refuses what a design cannot hold."""

import re
from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from operator import mul

from formulaic import Formula, SimpleFormula
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.types import Factor, Operator, OrderedSet, Term, Token

from cytepool._common.errors import Argument, ArgumentError

TERM_OPERATORS = re.compile(r"[~+-]+|\*\*|[*/:^]|in")


class OperatorsOfR(DefaultOperatorResolver):
    """In R, ``a %in% b`` is the term ``b:a`` alone, where formulaic would add ``b``."""

    @property
    def operators(self) -> list[Operator]:
        def nest(inner: OrderedSet[Term], outer: OrderedSet[Term]) -> OrderedSet[Term]:
            return OrderedSet(reduce(mul, outer) * term for term in inner)

        within = Operator("in", arity=2, precedence=250, associativity="left", to_terms=nest)
        return [within if operator.symbol == "in" else operator for operator in super().operators]


def terms_of(formula: str, name_of_call: Callable[[str], str]) -> list[Term]:
    """The terms in the order written. A call, such as ``log(age)``, is only named and not run."""
    tokens = list(tokenize(formula))
    for before, token in pairwise([Token(), *tokens]):
        _check(formula, before, token)
    _check_numbers(formula, tokens)
    names: dict[str, str] = {}

    def stand_in(token: Token) -> str:
        # formulaic would read a call as Python, so it gets a plain name in its place.
        if token.kind not in (Token.Kind.NAME, Token.Kind.PYTHON):
            return "%in%" if token.token == "in" else token.token
        name = name_of_call(token.token) if token.kind is Token.Kind.PYTHON else token.token
        return names.setdefault(name, f"x{len(names)}")

    parser = DefaultFormulaParser(OperatorsOfR())
    plain = " ".join(map(stand_in, tokens))
    try:
        terms = Formula(plain, _ordering="none", _parser=parser)
    except TypeError:
        raise ValueError(f"In {formula!r}, terms are nested in nothing.") from None
    if not isinstance(terms, SimpleFormula) or not len(terms):
        raise ValueError(
            f"A formula has terms to the right of ~ only, as in '~ batch + condition'; got "
            f"{formula!r}. The values to explain are the data that you give to the test."
        )
    real = {short: Factor(name, eval_method="lookup") for name, short in names.items()}
    return [Term([real.get(factor.expr, factor) for factor in term.factors]) for term in terms]


def _check(formula: str, before: Token, token: Token) -> None:
    text, is_operator = token.token, token.kind is Token.Kind.OPERATOR
    if (is_operator and "|" in text) or text.startswith("Error("):
        unit = re.search(r"(?:\|\s*|Error\()(`[^`]+`|[\w.]+)\s*\)", formula)
        raise ArgumentError(
            f"{formula!r} has a random effect. Leave it out, and give ",
            Argument("block", unit[1].strip("`")) if unit else Argument("block"),
            " instead, which lets the samples of one unit share a level but not a slope. "
            "If | means 'or', write I(a | b).",
        )
    if text.startswith("offset("):
        raise ValueError(
            f"A design cannot hold {text}. Library sizes are allowed for already. Write the "
            "term without offset() to estimate its slope, or subtract it from the data."
        )
    if text == ".":
        raise ValueError(
            f"In {formula!r}, the dot would stand for every column of the sample table, even "
            "names and notes. Write out the columns, as in '~ batch + condition'."
        )
    if is_operator and text in ("^", "**") and before.token != ")":
        raise ValueError(
            f"In {formula!r}, {text} crosses terms, as in (a + b)^2, so it does nothing to "
            f"{before.token} alone. For a power, write I({before.token}^2)."
        )
    if before.kind is token.kind is Token.Kind.NAME:
        raise ValueError(
            f"In {formula!r}, nothing joins {before.token} and {text}. Put + between them, or "
            f"backticks around one name: `{before.token} {text}`."
        )
    if is_operator and not TERM_OPERATORS.fullmatch(text):
        advice = (
            "Name a column without its table, and a function without its package."
            if text in ("$", "::")
            else "Put a calculation inside I(), as in I(age > 50), and a column's name with "
            "spaces or signs in backticks."
        )
        raise ValueError(f"In {formula!r}, {text} cannot join terms. {advice}")


def _check_numbers(formula: str, tokens: list[Token]) -> None:
    """formulaic and R agree on 0, 1 and a second sign only where these stand between terms."""
    texts, depth = ["~", *(token.token for token in tokens), "+"], 0
    for before, token, after in zip(texts, tokens, texts[2:], strict=False):
        depth += (token.token == "(") - (token.token == ")")
        if token.kind is not Token.Kind.VALUE:
            if "-" in before and re.fullmatch(r"~?[+-]{2,}", before):
                raise ValueError(f"In {formula!r}, write one sign before {token.token}.")
        elif before not in ("^", "**") and (
            depth or before[-1] not in "~+-" or after[0] not in "+-"
        ):
            raise ValueError(
                f"In {formula!r}, {token.token} is no term. Put a calculation inside I(), as in "
                "I(age / 10). To leave out the intercept, start with '~ 0 +', outside any brackets."
            )

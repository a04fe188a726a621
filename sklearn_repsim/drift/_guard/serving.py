"""A request to a guarded model: watched, and answered whenever the model can."""

from collections.abc import Callable
from typing import Any

from ..._data.containers import as_eager, is_frame
from ..._messages import warn
from .._privacy import ShowValues, scrubbing_errors
from .._reaction import react, react_to_verdict
from .assessment import GuardTest, has_changed
from .outputs import check_answer


def in_fitted_order(test: GuardTest, X: Any) -> Any:
    """`X` as the model should get it. Other columns are for the model to judge."""
    try:
        return test.for_model(test.align(X)) if is_frame(X) else X
    except (TypeError, ValueError):
        return X


def serve(
    test: GuardTest,
    method: str,
    X: Any,
    params: dict[str, Any],
    on_drift: Any,
    show_values: ShowValues,
) -> Any:
    """The answer of one of the model's methods."""
    X, answer_of = as_eager(X), getattr(test.model, method)
    if on_drift == "ignore":
        return answer_of(in_fitted_order(test, X), **params)
    try:
        with scrubbing_errors(X, show_values):
            sample = test.align(X)
            rows = test.detector_test.read(sample, is_stream=True)
            result = None
            found = test.detector_test.test_unless_usual(rows, show_values)
            if found is not None and has_changed(found):
                result = test.assess(test.scored(sample, rows), found, show_values)
    except Exception as error:
        if on_drift == "raise":
            raise
        return _unwatched(lambda: answer_of(in_fitted_order(test, X), **params), error)
    if result is not None:
        react_to_verdict(on_drift, result)
    answer = answer_of(test.for_model(sample) if is_frame(X) else X, **params)
    if result is None or not result.harmful:
        try:
            check_answer(method, answer, test.classes)
        except ValueError as error:
            failed = test.scored(sample, rows, error)
            react(on_drift, test.test(failed, None, show_values))
    return answer


def _unwatched(answer_of: Callable[[], Any], error: Exception) -> Any:
    try:
        answer = answer_of()
    except Exception as failure:
        raise error from failure  # which names the column and the cure
    warn(f"This batch was answered, but not tested for drift. {error}")
    return answer

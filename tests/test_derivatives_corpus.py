"""Forward mode and Hessians on the conformance corpus, where it lies beside the repository."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from command import ROOT, evaluate, hloc

pytestmark = pytest.mark.usefixtures("in_empty_folder")

CORPUS = Path(os.environ.get("HLOC_CORPUS", ROOT.parent / "shared/corpus")) / "jax/operations"
CASES = sorted(path.parent.name for path in CORPUS.glob("*/case.json"))
# Their inputs lie on a kink, so that their gradients jump.
NOT_SMOOTH = {"max_with_ties", "maximum_with_ties", "relu_at_zero"}


def load(path):
    with np.load(path) as archive:
        return [archive[name] for name in archive.files]


def facts(case):
    found = json.loads((CORPUS / case / "case.json").read_text())
    return found["grad"], ",".join(map(str, found["grad"])), found.get("rtol")


@pytest.mark.parametrize("case", CASES)
def test_jvp_agrees_with_the_expected_gradient(case):
    (arguments, listed, rtol), inputs = facts(case), load(CORPUS / case / "inputs.npz")
    numbers = np.random.RandomState(0)
    tangents = [np.array(numbers.uniform(0.5, 1.5, inputs[at].shape), inputs[at].dtype) for at in arguments]
    value, tangent = evaluate(CORPUS / case / "program.mlir", inputs + tangents, "--jvp", listed)
    expected, *gradients = load(CORPUS / case / "expected_grad.npz")
    terms = np.concatenate([(gradient * direction).ravel() for gradient, direction in zip(gradients, tangents)])
    rtol = rtol or (1e-10 if terms.dtype == np.float64 else 1e-5)
    np.testing.assert_allclose(value, expected, rtol, rtol)
    np.testing.assert_allclose(tangent, terms.sum(), 0, rtol * max(np.abs(terms).sum(), 1e-3))


@pytest.mark.parametrize("case", [case for case in CASES if case not in NOT_SMOOTH])
def test_hessian_agrees_with_differences_of_the_gradient(case):
    folder = CORPUS / case
    # The gradient of `convert` is rounded to f32, and its differences with it.
    loose = ["--rtol", "1e-3"] if facts(case)[2] else []
    hloc("check-grad", folder / "program.mlir", "--hessian", facts(case)[1], "--input", folder / "inputs.npz", *loose)

#pragma once

#include <span>

#include "compiler/autograd/survey.h"
#include "compiler/passes/worklist.h"

namespace relight {

/// Replaces each `grad` and `backward` by the operators of its backward pass, and answers all else
/// that the graph asks of the tape. It does so by running the interpreter's own tape, on tokens.
///
/// No history is left at run time, so none may be live where a guard resumes. Effects that nobody
/// can see yet are therefore put off, and the resume points behind them are removed.
///
/// Requires: `rules` have settled the graph. They give facts and fold containers, and merge or fold
/// no tensors. They run on each derivative as it is inlined.
/// Throws `NeedsTape` where a history is needed at run time, and leaves the graph unusable.
void differentiate(Editor& editor, const GradientSurvey& survey, std::span<const Rule> rules);

}  // namespace relight

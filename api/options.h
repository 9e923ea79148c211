#pragma once

#include <relight/relight.h>

#include "interpreter/options.h"

namespace relight::api {

/// Reads the options from the struct of any release. Null gives the defaults.
Options engine_options(const relight_options* given);

}  // namespace relight::api

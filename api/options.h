#pragma once

#include <relight/relight.h>

#include "interpreter/options.h"

namespace relight::api {

/// From the struct of any release, or from null.
Options engine_options(const relight_options* given);

}  // namespace relight::api

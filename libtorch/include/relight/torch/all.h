#pragma once

// Each of libtorch's headers that relight supplies includes this one. docs/libtorch.md is its
// guide.

// Hosts rely on libtorch to include these.
#include <cassert>
#include <chrono>
#include <cstring>
#include <deque>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <list>
#include <map>
#include <mutex>
#include <numeric>
#include <set>
#include <thread>
#include <unordered_set>

#include <relight/torch/arithmetic.h>
#include <relight/torch/autograd.h>
#include <relight/torch/factories.h>
#include <relight/torch/indexing.h>
#include <relight/torch/load.h>
#include <relight/torch/nn.h>
#include <relight/torch/switches.h>

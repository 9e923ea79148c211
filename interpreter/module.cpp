#include "interpreter/module.h"

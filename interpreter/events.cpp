#include "interpreter/events.h"

namespace relight {

void report(const Observer* observer, const Event::What& what, Event::Clock::time_point begin) {
  if (observer == nullptr) return;
  const Event::Clock::time_point now = Event::Clock::now();
  (*observer)({what, begin == Event::Clock::time_point() ? now : begin, now});
}

}  // namespace relight

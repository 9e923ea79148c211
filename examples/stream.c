/* Filters two channels of audio in blocks. Each has a clone of the model, and so its own state.
 * Takes the path of models/low_pass.pt. */

#include <math.h>
#include <relight/relight.h>
#include <stdio.h>
#include <stdlib.h>

enum { channels = 2, block_size = 64, blocks = 100 };

static void check(relight_status status) {
  if (status == RELIGHT_OK) return;
  fprintf(stderr, "%s\n", relight_last_error());
  exit(1);
}

static relight_value* wrap(float* samples, int64_t count) {
  const relight_tensor memory = {
      .data = samples, .dtype = RELIGHT_FLOAT32, .rank = 1, .sizes = &count};
  relight_value* tensor;
  check(relight_wrap(&memory, NULL, NULL, &tensor));
  return tensor;
}

int main(int count, char** words) {
  const relight_options options = {.size = sizeof(options), .threads = 1};
  relight_module* filters[channels];
  check(relight_load(count > 1 ? words[1] : "models/low_pass.pt", &options, &filters[0]));

  relight_value* gain;
  check(relight_make_float(0.5, &gain));
  check(relight_set_attribute(filters[0], "gain", gain));
  relight_release(gain);

  float samples[block_size] = {0};
  float peak;
  /* The filtered block replaces the given one. */
  relight_value* block = wrap(samples, block_size);
  relight_value* outputs[] = {block, wrap(&peak, 1)};
  check(relight_warm_up(filters[0], "forward", &block, 1));
  check(relight_clone(filters[0], &filters[1]));

  const float hertz[channels] = {100, 9000};
  float peaks[channels] = {0};
  for (int number = 0; number < blocks; ++number) {
    for (int channel = 0; channel < channels; ++channel) {
      for (int index = 0; index < block_size; ++index) {
        const float seconds = (float)(number * block_size + index) / 48000;
        samples[index] = sinf(6.2831853F * hertz[channel] * seconds);
      }
      check(relight_call_into(filters[channel], "forward", &block, 1, outputs, 2));
      peaks[channel] = fmaxf(peaks[channel], peak);
    }
  }

  for (int channel = 0; channel < channels; ++channel) {
    printf("%4.0f Hz comes out with a peak of %.3f\n", hertz[channel], peaks[channel]);
    relight_unload(filters[channel]);
  }
  relight_release(outputs[0]);
  relight_release(outputs[1]);
  return peaks[0] > 0.49F && peaks[1] < 0.05F ? 0 : 1;
}

/* An extension that registers nothing and loads nothing, so that only its call shows which runtime it links.
 */
#include <hip/hip_runtime_api.h>

int use_a_stream(void) {
  hipStream_t stream;
  hipStreamCaptureStatus status;
  if (hipStreamCreate(&stream) || hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed)) return -1;
  if (hipStreamIsCapturing(stream, &status) || status != hipStreamCaptureStatusActive) return -2;
  return hipStreamEndCapture(stream, &(hipGraph_t){0});
}

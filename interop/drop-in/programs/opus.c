/* Opus, in floating point: encodes sound as speech and as music, and decodes it. */
#include "common.h"
#include <math.h>
#include <opus.h>

enum { RATE = 48000, FRAME = RATE / 50, FRAMES = 150, CHANNELS = 2 };

static float sound[FRAMES][FRAME * CHANNELS];

static void transcode(int application, int bitrate) {
  int error;
  OpusEncoder *encoder = opus_encoder_create(RATE, CHANNELS, application, &error);
  OpusDecoder *decoder = opus_decoder_create(RATE, CHANNELS, &error);
  REQUIRE(encoder && decoder && opus_encoder_ctl(encoder, OPUS_SET_BITRATE(bitrate)) == OPUS_OK);
  static float decoded[FRAME * CHANNELS], samples[FRAMES];
  for (int i = 0; i < FRAMES; i++) {
    uint8_t packet[1500];
    int size = opus_encode_float(encoder, sound[i], FRAME, packet, sizeof packet);
    REQUIRE(size > 0 && opus_decode_float(decoder, packet, size, decoded, FRAME, 0) == FRAME);
    samples[i] = decoded[i] + size;
  }
  print_digest("samples", samples, sizeof samples);
  opus_encoder_destroy(encoder);
  opus_decoder_destroy(decoder);
}

void run(void) {
  uint32_t state = 1;
  if (!sound[0][1])
    for (int i = 0; i < FRAMES; i++)
      for (int at = 0; at < FRAME * CHANNELS; at++) {
        float phase = (i * FRAME + at / CHANNELS) * (0.02f + 0.003f * (i / 10 % 7));
        sound[i][at] = 0.3f * sinf(phase) + 0.2f * sinf(phase * (2 + at % CHANNELS)) + next_random(&state) % 100 * 0.001f;
      }
  transcode(OPUS_APPLICATION_VOIP, 24000);
  transcode(OPUS_APPLICATION_AUDIO, 128000);
}

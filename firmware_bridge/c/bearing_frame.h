/* Encodes samples for the bearing-edge daemon. C99, with no allocation and no state. */
#ifndef BEARING_FRAME_H
#define BEARING_FRAME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define BEARING_FRAME_MOST_SAMPLE_BYTES 8192
/* The room that a frame needs for this many bytes of samples. */
#define BEARING_FRAME_SIZE(sample_bytes) ((sample_bytes) + 35 + ((sample_bytes) + 32) / 254)

typedef enum {
    BEARING_FRAME_INT16 = 1,
    BEARING_FRAME_INT32 = 2,
    BEARING_FRAME_FLOAT32 = 3
} bearing_frame_type;

typedef struct {
    bearing_frame_type type;
    uint8_t channels;
    uint8_t follows_loss; /* 1 if an unknown number of samples was lost before these. */
    uint32_t boot_id;     /* Different after every reset. */
    uint64_t first_index; /* Counts every sample time since the reset, sent or not. */
    float rate_hz;
    float g_per_count;
    float rpm; /* 0 with no tachometer. */
} bearing_frame;

/* `samples` holds `count` samples of each channel, interleaved. Returns the number of bytes to
 * send, or 0 if the frame is empty, too large, or does not fit in `capacity`. */
size_t bearing_frame_encode(const bearing_frame *frame, const void *samples, size_t count,
                            uint8_t *out, size_t capacity);

#ifdef __cplusplus
}
#endif

#endif

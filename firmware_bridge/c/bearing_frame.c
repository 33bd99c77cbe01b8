#include "bearing_frame.h"

#include <string.h>

/* COBS: each run of non-zero bytes follows a byte that holds its length plus one. */
typedef struct {
    uint8_t *next;
    uint8_t *run;
    uint32_t crc;
} writer;

static void end_run(writer *w) {
    *w->run = (uint8_t)(w->next - w->run);
    w->run = w->next++;
}

/* Little-endian, whatever the processor is. */
static void put(writer *w, uint32_t value, size_t bytes) {
    for (; bytes > 0; bytes--, value >>= 8) {
        uint8_t byte = (uint8_t)value;
        w->crc ^= byte;
        for (int bit = 0; bit < 8; bit++) w->crc = (w->crc >> 1) ^ (w->crc & 1 ? 0xEDB88320u : 0);
        if (byte != 0) *w->next++ = byte;
        if (byte == 0 || w->next - w->run == 255) end_run(w);
    }
}

static void put_stored(writer *w, const void *value, size_t bytes) {
    uint16_t half;
    uint32_t word;
    memcpy(bytes == 2 ? (void *)&half : (void *)&word, value, bytes);
    put(w, bytes == 2 ? half : word, bytes);
}

size_t bearing_frame_encode(const bearing_frame *frame, const void *samples, size_t count,
                            uint8_t *out, size_t capacity) {
    size_t width = frame->type == BEARING_FRAME_INT16 ? 2 : 4;
    if (count == 0 || frame->channels == 0) return 0;
    if (count > BEARING_FRAME_MOST_SAMPLE_BYTES / width / frame->channels) return 0;
    size_t sample_bytes = count * frame->channels * width;
    if (capacity < BEARING_FRAME_SIZE(sample_bytes)) return 0;

    writer w = {out + 2, out + 1, 0xFFFFFFFFu};
    out[0] = 0; /* Ends any noise that came before. */
    put(&w, 1, 1);
    put(&w, (uint32_t)frame->type, 1);
    put(&w, frame->channels, 1);
    put(&w, frame->follows_loss != 0, 1);
    put(&w, frame->boot_id, 4);
    put(&w, (uint32_t)frame->first_index, 4);
    put(&w, (uint32_t)(frame->first_index >> 32), 4);
    put_stored(&w, &frame->rate_hz, 4);
    put_stored(&w, &frame->g_per_count, 4);
    put_stored(&w, &frame->rpm, 4);
    for (size_t at = 0; at < sample_bytes; at += width)
        put_stored(&w, (const uint8_t *)samples + at, width);
    put(&w, ~w.crc, 4);
    end_run(&w);
    *w.run = 0;
    return (size_t)(w.next - out);
}

/* Stands in for a microcontroller: frames the samples on standard input. TYPE CHANNELS COUNT */
#include <stdio.h>
#include <stdlib.h>

#include "bearing_frame.h"

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    bearing_frame frame = {0};
    frame.type = (bearing_frame_type)atoi(argv[1]);
    frame.channels = (uint8_t)atoi(argv[2]);
    frame.boot_id = 0xB007;
    frame.first_index = ((uint64_t)1 << 32) + 5;
    frame.rate_hz = 12000;
    frame.g_per_count = 0.001f;
    frame.rpm = 1797;
    size_t count = (size_t)atoi(argv[3]);
    size_t bytes = count * frame.channels * (frame.type == BEARING_FRAME_INT16 ? 2 : 4);
    /* Exactly the stated room, so that the address sanitiser sees any byte too many. */
    uint8_t *samples = malloc(bytes), *out = malloc(BEARING_FRAME_SIZE(bytes));
    size_t size = 1;
    while (size && fread(samples, 1, bytes, stdin) == bytes) {
        size = bearing_frame_encode(&frame, samples, count, out, BEARING_FRAME_SIZE(bytes));
        fwrite(out, 1, size, stdout);
        frame.first_index += count;
    }
    free(samples);
    free(out);
    return size ? 0 : 3;
}

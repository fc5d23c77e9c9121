/* The vector primitives in GNU C, for any processor. This is also their reference: the header of
 * each instruction set defines the same names with the same meanings. A `size` is the bytes in one
 * lane, and is always a constant. */
#include "base/half.h"

#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 16

/* The rows of a register tile that is 1, 2, 3 and 4 vectors wide, and the fastest width. */
#define TILE_ROWS 8, 4, 3, 2
#define TILE_VECTORS 2

/* How far ahead to prefetch a packed B from L2, or 0 if the hardware keeps up by itself. */
#define B_PREFETCH_BYTES 0

typedef float f32_vector __attribute__((vector_size(VECTOR_BYTES)));
typedef double f64_vector __attribute__((vector_size(VECTOR_BYTES)));
typedef f32_vector raw_vector; /* lanes of no particular type */

#define IS_FUSED false

/* a * b + c. It rounds only once if IS_FUSED. */
INLINE f32_vector multiply_add_f32(f32_vector a, f32_vector b, f32_vector c) {
    return a * b + c;
}

INLINE f64_vector multiply_add_f64(f64_vector a, f64_vector b, f64_vector c) {
    return a * b + c;
}

/* In each lane, x if it is greater than `so_far`, and otherwise `so_far`, also if either is a
 * NaN. */
INLINE raw_vector larger(raw_vector so_far, raw_vector x, int size) {
    typedef int64_t bits __attribute__((vector_size(VECTOR_BYTES)));
    const bits wins = size == 4 ? (bits)(x > so_far) : (bits)((f64_vector)x > (f64_vector)so_far);
    return (raw_vector)((wins & (bits)x) | (~wins & (bits)so_far));
}

INLINE bool has_any_bit(raw_vector value) {
    typedef int64_t halves __attribute__((vector_size(VECTOR_BYTES)));
    return ((halves)value)[0] | ((halves)value)[1];
}

/* Selects a vector's first bytes: a multiple of 4, and fewer than all. */
typedef int edge_mask;

INLINE edge_mask mask_first(int bytes) {
    return bytes;
}

/* Loads the masked bytes. The other lanes are 0, and their memory is not touched. The mask ends
 * within a constant `reach` of 16, 32 or 64 bytes, which allows a narrower instruction: a wider one
 * might be charged for a second cache line. */
INLINE raw_vector load_masked(const void *from, edge_mask bytes, int reach) {
    (void)reach;
    float words[3] = {0};
    for (int i = 0; i < 3; i++)
        if (4 * i < bytes)
            memcpy(&words[i], (const float *)from + i, 4);
    return (raw_vector){words[0], words[1], words[2], 0};
}

INLINE void store_masked(void *to, raw_vector value, edge_mask bytes, int reach) {
    (void)reach;
    for (int i = 0; i < 3; i++)
        if (4 * i < bytes)
            memcpy((float *)to + i, (const float *)&value + i, 4);
}

/* A non-temporal store, if the processor has one: it does not first read the cache line. The
 * address must be aligned to a vector. */
INLINE void store_non_temporal(void *to, raw_vector value) {
    memcpy(to, &value, sizeof value);
}

/* Within each pair of lanes, (x, y) becomes (y, x), (x, x) and (y, y). */
INLINE raw_vector swap_pairs(raw_vector v, int size) {
    const f64_vector wide = (f64_vector)v;
    return size == 4 ? (raw_vector){v[1], v[0], v[3], v[2]}
                     : (raw_vector)(f64_vector){wide[1], wide[0]};
}

INLINE raw_vector repeat_even(raw_vector v, int size) {
    const f64_vector wide = (f64_vector)v;
    return size == 4 ? (raw_vector){v[0], v[0], v[2], v[2]}
                     : (raw_vector)(f64_vector){wide[0], wide[0]};
}

INLINE raw_vector repeat_odd(raw_vector v, int size) {
    const f64_vector wide = (f64_vector)v;
    return size == 4 ? (raw_vector){v[1], v[1], v[3], v[3]}
                     : (raw_vector)(f64_vector){wide[1], wide[1]};
}

/* A lane128 is 16 bytes of a vector. Loads each lane128 from `stride` bytes after the one
 * before. */
INLINE raw_vector load_lanes128(const char *from, int64_t stride) {
    (void)stride;
    raw_vector value;
    memcpy(&value, from, sizeof value);
    return value;
}

/* Within each lane128, interleaves the lanes of the low or the high halves: a0 b0 a1 b1 ... */
INLINE raw_vector zip(raw_vector a, raw_vector b, int size, bool high) {
    raw_vector zipped = {0};
    for (int at = 0; at < 8; at += size) {
        memcpy((char *)&zipped + 2 * at, (const char *)&a + 8 * high + at, (size_t)size);
        memcpy((char *)&zipped + 2 * at + size, (const char *)&b + 8 * high + at, (size_t)size);
    }
    return zipped;
}

/* A vector of f32 from as many f16, and back, rounding to nearest. */
INLINE f32_vector load_f16(const uint16_t *from) {
    return (f32_vector){ek_f16_to_float(from[0]), ek_f16_to_float(from[1]),
                        ek_f16_to_float(from[2]), ek_f16_to_float(from[3])};
}

INLINE void store_f16(uint16_t *to, f32_vector value) {
    for (int i = 0; i < 4; i++)
        to[i] = ek_float_to_f16(value[i]);
}

/* A vector of 32-bit integers from as many of 1 or 2 bytes. Only bytes may be signed. */
INLINE raw_vector load_extended(const void *from, int size, bool is_signed) {
    int32_t __attribute__((vector_size(VECTOR_BYTES))) lanes;
    for (int i = 0; i < 4; i++)
        lanes[i] = size == 2   ? ((const uint16_t *)from)[i]
                   : is_signed ? ((const int8_t *)from)[i]
                               : ((const uint8_t *)from)[i];
    return (raw_vector)lanes;
}

/* In each byte, the entry of a table of 16 that the byte of `indices` numbers. Inlined, every call
 * would take room of its own on the stack for each byte. */
__attribute__((noinline, unused)) static raw_vector look_up_bytes(const uint8_t *table,
                                                                  raw_vector indices) {
    typedef uint8_t bytes __attribute__((vector_size(VECTOR_BYTES)));
    bytes found = (bytes)indices;
    for (int i = 0; i < VECTOR_BYTES; i++)
        found[i] = table[found[i]];
    return (raw_vector)found;
}

/* In each 16-bit lane, the dot product of two bytes from 0 to 127 with two signed ones. */
INLINE raw_vector multiply_byte_pairs(raw_vector small, raw_vector any) {
    typedef int16_t shorts __attribute__((vector_size(VECTOR_BYTES)));
    const shorts x = (shorts)small, y = (shorts)any;
    return (raw_vector)((x & 255) * (((y & 255) ^ 128) - 128) + (x >> 8) * (y >> 8));
}

/* In each 32-bit lane, the dot product of two pairs of signed 16-bit numbers.
 *
 * An instruction set may also have add_byte_dots(), for a build that defines DOTS: see neon.h. */
INLINE raw_vector multiply_pairs(raw_vector a, raw_vector b) {
    typedef int16_t shorts __attribute__((vector_size(VECTOR_BYTES)));
    const shorts x = (shorts)a, y = (shorts)b;
    int32_t __attribute__((vector_size(VECTOR_BYTES))) lanes;
    for (int i = 0; i < 4; i++)
        lanes[i] = x[2 * i] * y[2 * i] + x[2 * i + 1] * y[2 * i + 1];
    return (raw_vector)lanes;
}

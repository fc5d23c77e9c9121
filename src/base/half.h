/* f16 and bf16 in software. No function branches, so loops over them vectorise. */
#ifndef EK_BASE_HALF_H
#define EK_BASE_HALF_H

#include <stdint.h>
#include <string.h>

static inline uint32_t ek_float_to_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float ek_bits_to_float(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Drops `count` low bits, rounding to nearest and ties to even. */
static inline uint32_t ek_round_off(uint32_t bits, int count) {
    return (bits + (1u << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

static inline float ek_bf16_to_float(uint16_t half) {
    return ek_bits_to_float((uint32_t)half << 16);
}

static inline uint16_t ek_float_to_bf16(float value) {
    const uint32_t bits = ek_float_to_bits(value), quiet_nan = bits >> 16 | 0x40;
    return (uint16_t)((bits & 0x7fffffff) > 0x7f800000 ? quiet_nan : ek_round_off(bits, 16));
}

/* f16 has 13 fewer bits of fraction than f32, and its exponent's bias is 112 less. */
static inline float ek_f16_to_float(uint16_t half) {
    const uint32_t sign = (half & 0x8000u) << 16, magnitude = half & 0x7fffu;
    const uint32_t subnormal = ek_float_to_bits((float)(int32_t)magnitude * 0x1p-24f);
    const uint32_t normal = (magnitude << 13) + (112u << 23);
    const uint32_t special = magnitude << 13 | 0x7f800000;
    return ek_bits_to_float(sign | (magnitude < 0x400    ? subnormal
                                    : magnitude < 0x7c00 ? normal
                                                         : special));
}

static inline uint16_t ek_float_to_f16(float value) {
    const uint32_t sign = ek_float_to_bits(value) >> 16 & 0x8000;
    const uint32_t magnitude = ek_float_to_bits(value) & 0x7fffffff;
    const int exponent = (int)(magnitude >> 23);
    const int lost = exponent < 101 ? 25 : exponent > 112 ? 14 : 126 - exponent;
    const uint32_t subnormal = ek_round_off((magnitude & 0x7fffff) | 0x800000, lost);
    const uint32_t normal = ek_round_off(magnitude - (112u << 23), 13);
    const uint32_t special = magnitude > 0x7f800000 ? 0x7e00 | (magnitude >> 13 & 0x3ff) : 0x7c00;
    return (uint16_t)(sign | (magnitude < 113u << 23   ? subnormal
                              : magnitude < 143u << 23 ? normal
                                                       : special));
}

/* Rounds to odd: if `value` is no float, gives the neighbour whose last bit is set. Rounding that
 * float to f16 or bf16 gives the same as rounding `value` directly, so there is no double
 * rounding. */
static inline float ek_round_to_odd(double value) {
    const float nearest = (float)value;
    const uint32_t went_out = __builtin_fabs(nearest) > __builtin_fabs(value);
    const uint32_t went_in = __builtin_fabs(nearest) < __builtin_fabs(value);
    return ek_bits_to_float((ek_float_to_bits(nearest) - went_out) | went_out | went_in);
}

#endif

// SPDX-License-Identifier: MIT
#include "base/number.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

#define TG_MANTISSA_BITS 52
#define TG_EXPONENT_BIAS 1023
#define TG_DOUBLE_SAFE_DIGITS 15
#define TG_DOUBLE_MOST_DIGITS 17

static const uint64_t tg_powers_of_ten[] = {
	1,
	10,
	100,
	1000,
	10000,
	100000,
	1000000,
	10000000,
	100000000,
	1000000000,
	10000000000,
	100000000000,
	1000000000000,
	10000000000000,
	100000000000000,
	1000000000000000,
	10000000000000000,
	100000000000000000,
	1000000000000000000,
	10000000000000000000U,
};

/* floor(log10(2) * n), for n within a few hundred of 0. */
static int tg_log10_of_pow2(int n)
{
	return (n * 1233) >> 12;
}

static int tg_count_digits(uint64_t value)
{
	int guess = tg_log10_of_pow2(64 - __builtin_clzll(value | 1));

	return guess + ((value | 1) >= tg_powers_of_ten[guess]);
}

/* Writes the last count digits of value and returns the others. */
static uint64_t tg_put_digits(char *out, uint64_t value, int count)
{
	for (; count >= 2; count -= 2) {
		unsigned int pair = (unsigned int)(value % 100);

		out[count - 1] = (char)('0' + pair % 10);
		out[count - 2] = (char)('0' + pair / 10);
		value /= 100;
	}
	if (count) {
		out[0] = (char)('0' + value % 10);
		value /= 10;
	}
	return value;
}

char *tg_put_uint(char *out, uint64_t value)
{
	int count = tg_count_digits(value);

	tg_put_digits(out, value, count);
	return out + count;
}

char *tg_put_int(char *out, int64_t value)
{
	if (value >= 0)
		return tg_put_uint(out, (uint64_t)value);
	*out = '-';
	return tg_put_uint(out + 1, -(uint64_t)value);
}

/* Writes digits / 10^places. */
static char *tg_put_fixed(char *out, uint64_t digits, int places)
{
	int whole;

#pragma GCC unroll 4
	for (int step = 8; step; step /= 2) {
		if (places >= step && digits % tg_powers_of_ten[step] == 0) {
			digits /= tg_powers_of_ten[step];
			places -= step;
		}
	}
	if (!places)
		return tg_put_uint(out, digits);

	whole = TG_MAX(tg_count_digits(digits) - places, 1);
	digits = tg_put_digits(out + whole + 1, digits, places);
	out[whole] = '.';
	tg_put_digits(out, digits, whole);
	return out + whole + 1 + places;
}

/*
 * value is mantissa / 2^shift. From 0.001 to 10^15, mantissa * 10^places is
 * exact in 128 bits. A candidate reads back if it lies within half a step of
 * the mantissa, and after that scaling a step is 10^places.
 */
static char *tg_put_moderate(char *out, double value)
{
	const uint64_t hidden = UINT64_C(1) << TG_MANTISSA_BITS;
	int exponent, shift, places;
	uint64_t mantissa;

	memcpy(&mantissa, &value, sizeof(mantissa));
	exponent = (int)(mantissa >> TG_MANTISSA_BITS) - TG_EXPONENT_BIAS;
	mantissa = (mantissa & (hidden - 1)) | hidden;
	shift = TG_MANTISSA_BITS - exponent;

	places = 14 - tg_log10_of_pow2(exponent);
	if (((__uint128_t)mantissa * tg_powers_of_ten[places]) >> shift >=
	    tg_powers_of_ten[15])
		places--;

	for (;; places++) {
		const uint64_t step = tg_powers_of_ten[places];
		__uint128_t exact = (__uint128_t)mantissa * step;
		__uint128_t digits = ((exact >> (shift - 1)) + 1) >> 1;
		__uint128_t near = digits << shift;

		if ((near > exact ? near - exact : exact - near) * 2 < step)
			return tg_put_fixed(out, (uint64_t)digits, places);
	}
}

char *tg_put_double(char *out, double value)
{
	const double magnitude = __builtin_fabs(value);
	int len = 0;

	if (value == 0)
		return tg_put_uint(out, 0);
	if (magnitude >= 1e-3 && magnitude < 1e15) {
		*out = '-';
		return tg_put_moderate(out + (value < 0), magnitude);
	}
	for (int digits = 15; digits <= 17; digits++) {
		len = snprintf(out, TG_NUMBER_ROOM, "%.*g", digits, value);
		if (strtod(out, NULL) == value)
			break;
	}
	return out + len;
}

/* From the first digit that is not 0 to the last. */
static size_t tg_significant_digits(const char *number)
{
	size_t seen = 0, significant = 0;

	for (; *number && tolower((unsigned char)*number) != 'e'; number++) {
		if (*number >= '1' && *number <= '9')
			significant = ++seen;
		else if (*number == '0' && seen)
			seen++;
	}
	return significant;
}

bool tg_double_is_exact(const char *written, double real)
{
	const int digits = (int)tg_significant_digits(written);
	char again[32];

	if (!digits)
		return true;
	if (digits > TG_DOUBLE_MOST_DIGITS || !isnormal(real))
		return false;
	if (digits <= TG_DOUBLE_SAFE_DIGITS)
		return true;
	snprintf(again, sizeof(again), "%.*e", digits - 1, real);
	/* Beside a power of two, the nearest digits may be another double's. */
	return strtold(again, NULL) == strtold(written, NULL) ||
	       strtod(again, NULL) != real;
}

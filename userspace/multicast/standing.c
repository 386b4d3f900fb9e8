// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "base/subject.h"
#include "multicast/standing.h"

#define TG_MAX_SENIORS 64
#define TG_GENERATION (UINT64_C(1) << 32)

struct tg_senior {
	struct tg_list link;
	uint64_t rank;
	unsigned int life; /* ticks until its claim lapses */
	bool covers;
	char *subjects;
};

static struct tg_senior *tg_senior_at(const struct tg_list *link)
{
	return tg_container_of(link, struct tg_senior, link);
}

void tg_standing_init(struct tg_standing *standing, const char *subjects,
		      uint32_t id)
{
	*standing = (struct tg_standing){ .subjects = subjects, .rank = id };
	tg_list_init(&standing->seniors);
}

static void tg_senior_free(struct tg_standing *standing,
			   struct tg_senior *senior)
{
	standing->senior_count--;
	tg_list_remove(&senior->link);
	free(senior->subjects);
	free(senior);
}

void tg_standing_free(struct tg_standing *standing)
{
	struct tg_list *link;

	while ((link = tg_list_pop(&standing->seniors)))
		tg_senior_free(standing, tg_senior_at(link));
}

void tg_standing_fall_behind(struct tg_standing *standing,
			     const struct tg_claim *claim)
{
	const uint64_t generation = claim->rank / TG_GENERATION + 1;

	if (claim->rank > standing->rank && generation < TG_GENERATION)
		standing->rank = generation * TG_GENERATION +
				 standing->rank % TG_GENERATION;
}

static bool tg_patterns_overlap(const char *patterns, const char *others)
{
	struct tg_str rest = tg_str(others), other;

	while ((other = tg_str_word(&rest)).len)
		if (tg_patterns_relate(patterns, TG_OVERLAPS, other))
			return true;
	return false;
}

static bool tg_patterns_cover(const char *patterns, const char *others)
{
	struct tg_str rest = tg_str(others), other;

	while ((other = tg_str_word(&rest)).len)
		if (!tg_patterns_relate(patterns, TG_COVERS, other))
			return false;
	return true;
}

static struct tg_senior *tg_senior_find(const struct tg_standing *standing,
					uint64_t rank)
{
	const struct tg_list *link;

	tg_list_for_each(link, &standing->seniors)
		if (tg_senior_at(link)->rank == rank)
			return tg_senior_at(link);
	return NULL;
}

bool tg_standing_hear(struct tg_standing *standing,
		      const struct tg_claim *claim, unsigned int ticks)
{
	/* Those past the limit count as one that claims everything. */
	static const struct tg_claim crowd = { .rank = TG_SENDER_RANK,
					       .subjects = ">" };
	struct tg_senior *senior;

	if (claim->rank >= standing->rank ||
	    !tg_patterns_overlap(claim->subjects, standing->subjects))
		return false;
	senior = tg_senior_find(standing, claim->rank);
	if (!senior && standing->senior_count >= TG_MAX_SENIORS) {
		claim = &crowd;
		senior = tg_senior_find(standing, claim->rank);
	}
	if (senior) {
		senior->life = ticks;
		return false;
	}

	senior = tg_zalloc(sizeof(*senior));
	senior->rank = claim->rank;
	senior->life = ticks;
	senior->subjects = tg_str_dup(tg_str(claim->subjects));
	senior->covers = tg_patterns_cover(claim->subjects, standing->subjects);
	tg_list_append(&standing->seniors, &senior->link);
	standing->senior_count++;
	standing->covered |= senior->covers;
	return true;
}

bool tg_standing_tick(struct tg_standing *standing)
{
	const unsigned int before = standing->senior_count;
	struct tg_list *link = standing->seniors.next;

	standing->covered = false;
	while (link != &standing->seniors) {
		struct tg_senior *senior = tg_senior_at(link);

		link = link->next;
		if (--senior->life)
			standing->covered |= senior->covers;
		else
			tg_senior_free(standing, senior);
	}
	return standing->senior_count < before;
}

bool tg_standing_yields(const struct tg_standing *standing,
			struct tg_str subject)
{
	const struct tg_list *link;

	tg_list_for_each(link, &standing->seniors)
		if (tg_patterns_relate(tg_senior_at(link)->subjects, TG_MATCHES,
				       subject))
			return true;
	return false;
}

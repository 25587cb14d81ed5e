/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "compile/classes.h"

#include "base/scope.h"
#include "filter/hash.h"

enum { FIRST_SLOTS = 256 };

void bg_classes_free(struct bg_classes *classes)
{
	free(classes->members.items);
	free(classes->starts.items);
	free(classes->slots);
}

/* `count` includes the zero after the last member. */
static int append(struct bg_classes *classes, const uint16_t *members, size_t count)
{
	if (classes->starts.count == BG_CLASSES_MAX ||
	    (classes->members.count + count) * sizeof(*members) > BG_IMAGE_MAX)
		return -E2BIG;
	if (!bg_array_reserve(&classes->members, count) ||
	    !bg_array_push(&classes->starts, classes->members.count))
		return -ENOMEM;
	memcpy(classes->members.items + classes->members.count, members, count * sizeof(*members));
	classes->members.count += count;
	return 0;
}

int bg_classes_start(struct bg_classes *classes, size_t lists, struct bg_error *err)
{
	if (lists > BG_LIST_IDS - BG_LIST_FIRST)
		return bg_fail(err, -E2BIG, "an image has room for %d lists",
			       BG_LIST_IDS - BG_LIST_FIRST);
	for (size_t member = 0; !classes->rc && member <= 2 * lists; member++)
		classes->rc = append(classes, (uint16_t[]){member, 0}, member ? 2 : 1);
	return bg_classes_check(classes, err);
}

int bg_classes_check(const struct bg_classes *classes, struct bg_error *err)
{
	if (classes->rc == -E2BIG)
		return bg_fail(
			err, -E2BIG,
			"the lists overlap in too many different ways (the limit is %d sets of lists, in %d MiB): merge or remove some lists",
			BG_CLASSES_MAX, (BG_IMAGE_MAX >> 20) + 1);
	return classes->rc ? bg_fail_memory(err) : 0;
}

static int grow_slots(struct bg_classes *classes)
{
	size_t count = classes->slot_count ? 2 * classes->slot_count : FIRST_SLOTS;
	struct bg_class_slot *slots = calloc(count, sizeof(*slots));

	if (!slots)
		return -ENOMEM;
	for (size_t i = 0; i < classes->slot_count; i++) {
		size_t at = classes->slots[i].hash;

		if (!classes->slots[i].class)
			continue;
		while (slots[at & (count - 1)].class)
			at++;
		slots[at & (count - 1)] = classes->slots[i];
	}
	free(classes->slots);
	classes->slots = slots;
	classes->slot_count = count;
	return 0;
}

static const uint16_t *members_of(const struct bg_classes *classes, bg_class class)
{
	return classes->members.items + classes->starts.items[class];
}

static bool has_members(const struct bg_classes *classes, bg_class class, const uint16_t *members,
			size_t count)
{
	return classes->starts.items[class] + count <= classes->members.count &&
	       !memcmp(members_of(classes, class), members, count * sizeof(*members));
}

static bg_class find_or_append(struct bg_classes *classes, const uint16_t *members, size_t count)
{
	uint32_t hash = XXH3_64bits(members, count * sizeof(*members));

	while (!classes->rc && 2 * classes->starts.count > classes->slot_count)
		classes->rc = grow_slots(classes);
	for (size_t at = hash; !classes->rc; at++) {
		struct bg_class_slot *slot = &classes->slots[at & (classes->slot_count - 1)];

		if (!slot->class) {
			*slot = (struct bg_class_slot){hash, classes->starts.count};
			classes->rc = append(classes, members, count);
			return classes->rc ? 0 : slot->class;
		}
		if (slot->hash == hash && has_members(classes, slot->class, members, count))
			return slot->class;
	}
	return 0;
}

bg_class bg_class_of(struct bg_classes *classes, const struct bg_member_set *set)
{
	const uint64_t whole_lists = 0x5555555555555555;
	uint16_t members[BG_LIST_IDS + 1];
	size_t count = 0;

	for (uint32_t used = set->used; used; used &= used - 1) {
		int index = __builtin_ctz(used);
		uint64_t word = set->words[index];

		for (word &= ~((word & whole_lists) << 1); word; word &= word - 1)
			members[count++] = 1 + 64 * index + __builtin_ctzll(word);
	}
	members[count] = 0;
	return count > 1 ? find_or_append(classes, members, count + 1) : members[0];
}

void bg_member_set_add_class(struct bg_member_set *set, const struct bg_classes *classes,
			     bg_class class)
{
	for (const uint16_t *member = members_of(classes, class); *member; member++)
		bg_member_set_add(set, *member);
}

int bg_compile_classes(struct bg_builder *builder, const struct bg_compile_input *input,
		       const struct bg_classes *classes, struct bg_error *err)
{
	struct bg_class_index index = {.lists = input->list_count,
				       .classes = classes->starts.count};
	size_t size = classes->members.count * sizeof(*classes->members.items);
	struct bg_image_list *lists;
	int rc =
		bg_builder_allocate(builder, index.lists * sizeof(*lists), &index.lists_offset, err)
			?: bg_builder_allocate(builder, size, &index.members_offset, err);

	if (rc)
		return rc;
	lists = bg_builder_at(builder, index.lists_offset);
	for (size_t i = 0; i < index.lists; i++)
		lists[i] = (struct bg_image_list){input->lists[i].id,
						  {classes->member_flags[bg_member_of(i, false)],
						   classes->member_flags[bg_member_of(i, true)]}};
	memcpy(bg_builder_at(builder, index.members_offset), classes->members.items, size);
	bg_builder_image(builder)->classes = index;
	return 0;
}

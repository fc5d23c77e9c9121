/* A test's own /proc and /sys, in a folder that it makes and removes. */
#ifndef TESTS_SUPPORT_SYSTEM_TREE_H
#define TESTS_SUPPORT_SYSTEM_TREE_H

extern char root[32];

/* For cmocka, to set up and tear down. */
int make_root(void **state);
int remove_root(void **state);

/* Under the root, with any folders that it needs. */
void write_file(const char *name, const char *text);

#endif

/* Usage: loader STEP...
 * A step is `self`, which runs the caller.c that the program was built with; `close`, which unloads
 * the latest plugin; `+LIBRARY`, which opens that with RTLD_GLOBAL; or a plugin made of caller.c,
 * which is opened with RTLD_LOCAL, as Python opens an extension, and run. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

__attribute__((weak)) void call_the_blas(void);

int main(int count, char **steps) {
    void *latest = NULL;
    for (int i = 1; i < count; i++) {
        const char *const step = steps[i];
        if (strcmp(step, "self") == 0) {
            call_the_blas();
        } else if (strcmp(step, "close") == 0 && latest) {
            dlclose(latest);
        } else {
            const int is_global = *step == '+';
            latest = dlopen(step + is_global, RTLD_LAZY | (is_global ? RTLD_GLOBAL : RTLD_LOCAL));
            if (!latest) {
                fprintf(stderr, "%s\n", dlerror());
                return 1;
            }
            if (!is_global)
                ((void (*)(void))dlsym(latest, "call_the_blas"))();
        }
    }
    return 0;
}

/* Loads each plug-in in turn as Python does, so that the libraries that it brings stay out of the global
 * scope, and runs its main. One that is named again is run again. Usage: plugin_host PLUGIN... */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int count, char **arguments)
{
    int status = 0;
    for (int i = 1; i < count && status == 0; i++) {
        void *plugin = dlopen(arguments[i], RTLD_NOW | RTLD_LOCAL);
        void *address = plugin ? dlsym(plugin, "main") : NULL;
        if (!address) {
            fprintf(stderr, "%s\n", dlerror());
            return 2;
        }
        int (*run)(void);
        memcpy(&run, &address, sizeof run);
        status = run();
    }
    return status;
}

/* Loads a plug-in as Python does, so that the libraries that it brings stay out of the global scope, and runs
 * its main. Usage: plugin_host PLUGIN ARGUMENT... */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int count, char **arguments)
{
    void *plugin = count > 1 ? dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    void *address = plugin ? dlsym(plugin, "main") : NULL;
    if (!address) {
        fprintf(stderr, "%s\n", count > 1 ? dlerror() : "name a plug-in");
        return 2;
    }
    int (*run)(int, char **);
    memcpy(&run, &address, sizeof run);
    return run(count - 1, arguments + 1);
}

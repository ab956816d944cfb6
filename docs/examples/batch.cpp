// gemmlet from C++: owners for the device and its memory, and exceptions for its errors.
// It multiplies a batch of matrices by one set of weights, and checks the result on the host.
#include <gemmlet.h>

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <vector>

namespace
{

void check(gemmlet_status status)
{
    if (status != GEMMLET_OK)
        throw std::runtime_error(gemmlet_last_error());
}

using Device = std::shared_ptr<gemmlet_device>;

Device open_device(const char *name = nullptr)
{
    gemmlet_device *device = nullptr;
    check(gemmlet_open(name, &device));
    return {device, gemmlet_close};
}

// A copy in device memory, which keeps its device open.
template <typename T> std::shared_ptr<void> upload(const Device &device, const std::vector<T> &values)
{
    void *memory = nullptr;
    check(gemmlet_alloc(device.get(), values.size() * sizeof(T), &memory));
    std::shared_ptr<void> owner(memory, [device](void *owned) { gemmlet_free(device.get(), owned); });
    check(gemmlet_upload(device.get(), memory, values.data(), values.size() * sizeof(T)));
    return owner;
}

// Small whole numbers, so that every sum is exact.
std::vector<float> pattern(int64_t count)
{
    std::vector<float> values(count);
    for (int64_t i = 0; i < count; i++)
        values[i] = static_cast<float>(i * i % 31 - 15);
    return values;
}

} // namespace

int main()
try {
    constexpr int64_t batch = 3, m = 20, n = 48, k = 96;
    const std::vector<float> x = pattern(batch * m * k), w = pattern(n * k);
    std::vector<float> y(batch * m * n);

    const Device gpu = open_device();
    const auto gpu_x = upload(gpu, x), gpu_w = upload(gpu, w), gpu_y = upload(gpu, y);

    gemmlet_args args{}; // zero is every field's default
    args.m = m, args.n = n, args.k = k;
    args.a = {gpu_x.get(), GEMMLET_F32, GEMMLET_ROW_MAJOR, /*ld=*/k, /*stride=*/m * k};
    args.b = {gpu_w.get(), GEMMLET_F32, GEMMLET_COL_MAJOR, /*ld=*/k, /*stride=*/0}; // shared by the batch
    args.c = {gpu_y.get(), GEMMLET_F32, GEMMLET_ROW_MAJOR, /*ld=*/n, /*stride=*/m * n};
    check(gemmlet_gemm_batched(gpu.get(), batch, 1, 0, &args));
    check(gemmlet_download(gpu.get(), y.data(), gpu_y.get(), y.size() * sizeof y[0]));

    int wrong = 0;
    for (int64_t row = 0; row < batch * m; row++) {
        for (int64_t col = 0; col < n; col++) {
            float sum = 0;
            for (int64_t i = 0; i < k; i++)
                sum += x[row * k + i] * w[col * k + i];
            wrong += y[row * n + col] != sum;
        }
    }
    std::cout << wrong << " wrong of " << y.size() << '\n';
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
}

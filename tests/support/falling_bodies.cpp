// A tiny game that logs each frame. A compiler may fuse its multiplications and additions.
#include <cstdint>
#include <cstdio>
#include <cstring>

struct Body { float y, vy; };

static uint32_t bits(float value) {
    uint32_t word;
    std::memcpy(&word, &value, sizeof word);
    return word;
}

int main(int count, char**) {
    volatile float step = 1.0f / 60, drag = 0.999f;  // So that nothing is worked out at build time.
    Body bodies[3] = {{5, 0}, {6, 0.5f}, {7, 1}};
    for (int frame = 1; frame <= 120; frame++) {
        uint32_t hash = 2166136261u;
        for (Body& body : bodies) {
            body.vy = body.vy * drag - 9.81f * step;
            body.y += body.vy * step;
            hash = ((hash ^ bits(body.vy)) * 16777619u ^ bits(body.y)) * 16777619u;
        }
        if (count > 1) {  // The raw bits, which tell a test the truth.
            for (Body& body : bodies) std::printf("%u %u ", bits(body.vy), bits(body.y));
            std::puts("");
            continue;
        }
        std::printf("[info] {\"tick\":%d,\"hash\":\"%08x\",\"bodies\":[", frame, hash);
        for (int id = 0; id < 3; id++)
            std::printf("%s{\"id\":%d,\"y\":%.9g,\"vy\":%.9g}", id ? "," : "", id,
                        bodies[id].y, bodies[id].vy);
        std::puts("]}");
    }
}

// A bridge's ends: fed the input as it is, and joined by carriers that break when it says so.
#include "harness.hpp"
#include "wire/bridge_end.hpp"

namespace envhost::fuzz {
namespace {

std::string stream_in(std::string_view bytes, Cut cut) {
  std::string stream;
  const MemoryWatch memory;
  wire::BridgeEnd end;
  end.begin_carrier();
  try {
    for (Pieces pieces{bytes, cut}; !pieces.empty();) {
      end.receive(pieces.next(), stream);
      memory.require_under(512 * limits::kib + stream.capacity());
    }
  } catch (const Error& error) {
    return stream + error.what();
  }
  return stream + (end.other_has_ended() ? "ended" : "open");
}

struct Side {
  wire::BridgeEnd end;
  std::string written;
  std::string received;
  std::string on_carrier;  // on its way from here
  bool is_ending = false;

  void write(std::size_t amount) {
    if (!is_ending && written.size() < limits::mib) {
      const std::string bytes = std::to_string(written.size()) + std::string(amount, filler);
      end.write(bytes);
      written += bytes;
    }
  }

  void send(std::size_t most) {
    const std::string_view bytes = end.output().substr(0, most);
    on_carrier += bytes;
    end.sent(bytes.size());
  }

  void hear(Side& other, std::size_t most) {
    end.receive(std::string_view{other.on_carrier}.substr(0, most), received);
    other.on_carrier.erase(0, most);
    require(!end.other_has_ended() || (other.is_ending && received == other.written),
            "the end comes after all that was written");
  }

  void begin_carrier() {
    on_carrier.clear();
    end.begin_carrier();
  }
};

// One bit picks the side, three say what happens there, and the rest to how much.
void step(std::array<Side, 2>& sides, unsigned char order) {
  Side& side = sides.at(order & 1U);
  Side& other = sides.at(1 - (order & 1U));
  const std::size_t amount = order >> 4U == 15 ? 140 * limits::kib : 1 + 2 * (order >> 4U);
  const unsigned action = order >> 1U & 7U;
  if (action == 0) {
    side.write(amount);
  } else if (action <= 2) {
    side.send(amount);
  } else if (action <= 4) {
    side.hear(other, amount);
  } else if (action == 5) {
    side.end.beat();
  } else if (action == 6) {
    side.begin_carrier();
    other.begin_carrier();
  } else if (order < 16 && !other.is_ending) {
    side.is_ending = true;
    side.end.end();
  }
}

void require_recovery(Side& one, Side& other) {
  do {
    one.hear(other, std::string::npos);
    other.hear(one, std::string::npos);
    one.send(std::string::npos);
    other.send(std::string::npos);
  } while (!one.on_carrier.empty() || !other.on_carrier.empty());
  // A side that ends has no more use for what comes.
  require(other.is_ending ? one.written.starts_with(other.received) : one.written == other.received,
          "every byte arrives once, in order");
  require(other.end.other_has_ended() == one.is_ending, "the end arrives");
}

}  // namespace

void test(std::string_view input) {
  same_however_cut(input, stream_in);

  std::array<Side, 2> sides;
  for (Side& side : sides) {
    side.begin_carrier();
  }
  for (const char order : input.substr(0, 256)) {
    step(sides, static_cast<unsigned char>(order));
  }
  require_recovery(sides[0], sides[1]);
  require_recovery(sides[1], sides[0]);
}

}  // namespace envhost::fuzz

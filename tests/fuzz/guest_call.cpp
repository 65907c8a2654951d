// One call in the guest, which gets the input's frames. It echoes its bytes, and runs nothing.
#include <sys/mman.h>

#include "guest/server/served_call.hpp"
#include "harness.hpp"

namespace envhost::fuzz {
namespace {

using wire::Type;

// `visit` is a void(const wire::Frame&).
void for_each_frame(std::string_view bytes, const auto& visit) {
  wire::Decoder decoder;
  for (Pieces pieces{bytes, Cut::seldom}; !pieces.empty();) {
    decoder.fill(pieces.read(decoder.space()));
    while (const std::optional<wire::Frame> frame = decoder.next()) {
      visit(*frame);
    }
  }
}

Result echo(Call& call) {
  std::array<char, 5000> buffer;
  while (const std::size_t count = call.input != nullptr ? call.input->read(buffer) : 0) {
    if (call.output != nullptr) {
      call.output->write(Channel::data, {buffer.data(), count});
    }
  }
  return call.arguments.object();
}

void check_answer(std::string_view answer, std::uint32_t call, std::string_view sent) {
  bool has_ended = false;
  std::string echoed;
  for_each_frame(answer, [&](const wire::Frame& frame) {
    require(frame.call == call && !has_ended, "every frame is of the call, and before its end");
    has_ended = frame.type == Type::result || frame.type == Type::failure;
    echoed += frame.type == Type::data ? frame.payload : "";
    require(frame.type != Type::result || echoed.empty() || echoed == sent,
            "a call that succeeds has read all its input");
  });
  require(has_ended, "a call is answered");
  require(sent.starts_with(echoed), "input arrives in order");
}

}  // namespace

void test(std::string_view input) {
  const Fd output = Fd::checked(::memfd_create("answer", MFD_CLOEXEC), "cannot make a file");
  guest::FrameWriter writer{output.duplicate()};
  std::optional<guest::ServedCall> call;
  std::string sent;
  bool input_has_ended = false;
  try {
    for_each_frame(input, [&](const wire::Frame& frame) {
      if (!call) {
        call.emplace(writer, frame.call, std::string{frame.payload});
      } else if (frame.type == Type::credit || frame.type == Type::cancel) {
        call->receive(frame);
      } else if (frame.type == Type::input || frame.type == Type::input_end) {
        call->receive(frame);
        sent += frame.payload;
        input_has_ended = frame.type == Type::input_end;
      }
    });
  } catch (const Error&) {
    input_has_ended = false;
  }
  if (!call) {
    return;
  }
  require(sent.size() <= wire::window, "no more input is held than its credit allows");
  if (!input_has_ended) {
    call->cancel();  // as the end of the stream does
  }
  call->serve(echo);
  ::lseek(output.get(), std::ssize(wire::greeting), SEEK_SET);
  check_answer(read_all(output.get(), limits::message_bytes), call->id(), sent);
}

}  // namespace envhost::fuzz

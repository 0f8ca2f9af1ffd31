// Decodes instructions for the service, which has no decoder that knows AVX.

#include <span>

#include "access.h"

namespace softticks {
namespace {

// Names and the formatter's text hold no character that JSON must escape.
std::string field(const char* name, const char* text) { return std::string("\"") + name + "\":\"" + text + "\","; }
std::string field(const char* name, u64 number) { return std::string("\"") + name + "\":" + std::to_string(number) + ","; }

std::string enclose(char open, std::string items, char close) {
  if (!items.empty()) items.pop_back();
  return open + items + close;
}

const char* name_of(ZydisRegister r) { return r == ZYDIS_REGISTER_NONE ? "" : ZydisRegisterGetString(r); }

std::string describe_operand(u64 address, const ZydisDecodedInstruction& d, const ZydisDecodedOperand& op) {
  std::string out = field("size", op.size / 8) + field("actions", op.actions) + field("visibility", op.visibility);
  ZyanU64 absolute = 0;
  bool fixed = ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&d, &op, address, &absolute));
  if (op.type == ZYDIS_OPERAND_TYPE_REGISTER) {
    out += field("type", op.encoding == ZYDIS_OPERAND_ENCODING_MASK ? "mask" : "register") + field("base", name_of(op.reg.value));
  } else if (op.type == ZYDIS_OPERAND_TYPE_MEMORY) {
    out += field("type", "memory") + field("base", fixed ? "" : name_of(op.mem.base)) + field("index", name_of(op.mem.index)) +
           field("scale", op.mem.scale) + field("segment", name_of(op.mem.segment)) + field("value", fixed ? absolute : op.mem.disp.value);
  } else if (op.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    out += field("type", "immediate") + field("value", fixed ? absolute : op.imm.value.u);
  }
  return enclose('{', out, '}');
}

const ZydisFormatter* formatter() {
  static const ZydisFormatter instance = [] {
    ZydisFormatter f;
    ZydisFormatterInit(&f, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(&f, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    for (auto padding : {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_FORMATTER_PROP_IMM_PADDING}) {
      ZydisFormatterSetProperty(&f, padding, ZYDIS_PADDING_DISABLED);
    }
    return f;
  }();
  return &instance;
}

}  // namespace

std::string describe(u64 address, const u8* code, size_t size) {
  std::string list;
  ZydisDecodedInstruction d;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  for (size_t at = 0; ZYAN_SUCCESS(ZydisDecoderDecodeFull(decoder(), code + at, size - at, &d, operands)); at += d.length) {
    char text[256] = "";
    ZydisFormatterFormatInstruction(formatter(), &d, operands, d.operand_count_visible, text, sizeof text, address + at, nullptr);
    std::string described;
    for (const ZydisDecodedOperand& op : std::span(operands, d.operand_count)) described += describe_operand(address + at, d, op) + ",";
    u64 repeats = d.attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
    ZydisAccessedFlags flags = d.cpu_flags ? *d.cpu_flags : ZydisAccessedFlags{};
    list += "{" + field("address", address + at) + field("length", d.length) + field("text", text) + field("repeats", repeats != 0) +
            field("locked", (d.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0) + field("tests", flags.tested) +
            field("changes", flags.modified | flags.set_0 | flags.set_1 | flags.undefined) +
            field("mnemonic", ZydisMnemonicGetString(d.mnemonic)) + field("category", ZydisCategoryGetString(d.meta.category)) +
            "\"operands\":" + enclose('[', described, ']') + "},";
  }
  return enclose('[', list, ']');
}

}  // namespace softticks

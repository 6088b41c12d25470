# Plants faults in the sources of the plugin. The variable FAULT chooses one each time that it runs.
s/^namespace regproof {$/#define FAULT(Name) (StringRef(getenv("FAULT")) == Name)\n&/
s/^      case StepKind::Store:$/& if (FAULT("lost store")) continue;/
s/^  int slot(uint32_t Offset, uint8_t Width) {$/& if (FAULT("shared slot")) Offset = 0;/
s/^      case StepKind::Copy:$/& if (FAULT("narrow copy")) const_cast<Step \&>(Each).Width = 2;/
s/^      Each->Kind = StepKind::Nothing;$/{ & } if (FAULT("wrong fold")) for (auto \&MO : New->operands()) if (MO.isFI()) MO.setIndex(slot(1 << 20, 3));/
s/^    for (unsigned Table : Tables.lookup(&From))$/& if (!FAULT("stale jump table"))/
s/^    From.ReplaceUsesOfBlockWith(&To, Block);$/if (FAULT("stale branch")) From.replaceSuccessor(\&To, Block); else &/
s/^    MachineBasicBlock \*Block = MF.CreateMachineBasicBlock();$/& WereNeighbours \&= !FAULT("bypassed block");/
s/^    if (!WereNeighbours)$/& if (!FAULT("lost jump"))/
